"""Pictures of graphs and explanations. Needs the ``report`` extra."""
