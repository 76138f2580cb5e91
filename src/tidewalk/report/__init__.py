"""Pages and pictures. Needs the ``report`` extra."""
