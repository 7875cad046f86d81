"""Analysis of the tasks, shell files and Python that a command runs."""
