"""CPython in WebAssembly: building it, and running it in worker processes."""
