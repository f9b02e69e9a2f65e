"""What the tests share: paths, servers, and the command line as a process."""
