"""The tools of every server, as Python: names, signatures, search and learned shapes."""
