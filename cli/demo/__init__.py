"""The bundled demo: a workflow, the practice shop that it calls, and the story that they play out."""
