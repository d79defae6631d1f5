"""Finding secrets, and removing them from what is stored or published."""
