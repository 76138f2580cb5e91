"""Routes that look things up for people: who and what there is, and how the shop is doing."""
