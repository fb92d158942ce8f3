"""Back ends: a prepared program goes in, something that can be launched comes out."""
