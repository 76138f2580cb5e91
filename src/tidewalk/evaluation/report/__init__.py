"""The evaluation and tuning reports. Needs the ``report`` extra."""
