"""Watching and controlling runs in other processes of the project, and debugging them."""
