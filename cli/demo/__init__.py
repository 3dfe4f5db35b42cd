"""The bundled demo: a workflow, the unreliable service that it calls, and the story that they play out."""
