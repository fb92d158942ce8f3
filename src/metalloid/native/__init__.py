"""Metal for programs in C, C++ and Objective-C: a compiler command, the frameworks, and their bridge to the model."""
