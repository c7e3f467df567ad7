"""Objects built from shapes. A prop stands on the ground at the origin and faces +y."""
