"""Models from before neural networks: decision trees and support vector machines, and how classifiers answer."""
