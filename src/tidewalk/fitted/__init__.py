"""A fitted model as users see it: ids in, data frames out."""
