"""The keys that seal everything: using, wrapping and replacing them."""
