"""`allowminer propose`: selects the rules that one user can propose to the team."""
