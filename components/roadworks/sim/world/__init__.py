"""The generated world: seeded roads and traffic, driven by an expert."""
