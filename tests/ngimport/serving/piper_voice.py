"""The voice that piper is tested with. Run this file to download it into Hugging Face's cache."""

import os

REPOSITORY = "rhasspy/piper-voices"
MODEL = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
FILES = [MODEL, f"{MODEL}.json"]


def cached_voice():
    """The model's path, or None. `hf_hub_download` would go online for its telemetry, even with `local_files_only`."""
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(REPOSITORY, name) for name in FILES]
    return paths[0] if all(isinstance(path, str) for path in paths) else None


if __name__ == "__main__":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    for name in FILES:
        hf_hub_download(REPOSITORY, name)
