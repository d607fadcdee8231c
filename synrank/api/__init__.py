"""The HTTP service and the proxy, with the widget and the console."""
