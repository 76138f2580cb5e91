"""What lists changed, against a control group that got none."""
