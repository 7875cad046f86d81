"""`allowminer allow`: plans the narrowest change that lets one call run."""
