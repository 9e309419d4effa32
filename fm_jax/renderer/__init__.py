"""The renderers: a face and its edited mask in, a photo out."""
