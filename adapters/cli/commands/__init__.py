"""One module for each command, exporting `command`. Only the module that is run is imported."""
