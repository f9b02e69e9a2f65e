"""The Tools view: servers, their tools, and what each costs."""
