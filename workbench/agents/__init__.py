"""The coding agents on this machine: their configs, their servers, and the gateway in them."""
