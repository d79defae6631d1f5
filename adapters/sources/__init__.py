"""The places that skills are found in and imported from."""
