"""The Skills view, and the dialog that promotes a run."""
