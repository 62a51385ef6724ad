"""gensim and pyonmttok have no build for our Python, so each runs in a script of this folder, on an older one.

`process` starts the scripts and calls their functions. It goes when the libraries have builds.
"""
