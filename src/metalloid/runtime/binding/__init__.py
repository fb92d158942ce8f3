"""From the arguments of a call to the objects that a launch takes."""
