"""What a dispatch is, which instruments run it, who gathers what they see, and the words for its faults."""
