"""The example workflows. They are installed, since the editor offers them to start from."""
