"""Delivery of approved skills to agent harnesses."""
