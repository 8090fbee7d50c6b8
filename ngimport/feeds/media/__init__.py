"""Files of images and sound as an input's values: decoded here, or as they are for a model that decodes them."""
