"""Swift: the modules `Metal` and `simd`, and the user's own `swiftc` and `swift` with them."""
