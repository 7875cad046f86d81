"""What `propose` and `review` share: the team file, proposals and recorded decisions."""
