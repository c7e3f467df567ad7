"""Articulated people: their appearance, their motion and the shapes that draw them."""
