"""The state of the hook's registration in the settings files. `hook.installation` changes it."""
