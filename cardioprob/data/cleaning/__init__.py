"""The input rules, which are the same for a file, a frame and a dict."""
