site_name: Tidewalk
theme:
  name: material
  font: false
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: {show_root_heading: true, show_root_full_path: false, show_source: false, docstring_options: {warn_unknown_params: false}}
nav:
  - index.md
  - tutorial.md
  - tutorial-clicks.md
  - Tasks: [reading.md, exports.md, kinds.md, lists.md, merchandising.md, explain.md, visitors.md, related-items.md, saved-models.md, databases.md, graphs.md, trust.md, evaluation.md, tuning.md, lift.md, large-logs.md, serving.md, console.md, deployment.md]
  - Reference: [models.md, auto.md, command-line.md, api.md, performance.md, reproduction.md]
  - Internals: [architecture.md, new-graph.md, extending.md]
exclude_docs: "*.py"
