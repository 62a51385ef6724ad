"""Copies the configs and the sample into the package. The metadata is in pyproject.toml."""

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithShippedFiles(build_py):
    """Puts them where `onmt/shipped.py` looks."""

    def run(self) -> None:
        super().run()
        for folder in ("config", "data/sample"):
            self.copy_tree(folder, f"{self.build_lib}/onmt/shipped_files/{folder}")


setup(cmdclass={"build_py": BuildWithShippedFiles})
