"""What surrounds the views: the bars, help, the palette, and the questions asked of the user."""
