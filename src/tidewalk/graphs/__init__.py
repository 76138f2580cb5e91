"""From events to weighted graphs, and from graphs to the matrices that walks run on."""
