"""The debugger: for a run in the editor, in another process, or in the past."""
