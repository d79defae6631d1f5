"""The team server. A new read route is a function and a row in `routes.py`; a new command needs neither."""
