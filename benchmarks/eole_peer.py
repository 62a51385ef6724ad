"""Eole's command, with the one name that it needs and our release of torch has made private."""

import torch

if __name__ == "__main__":
    vars(torch.jit)["script"] = torch.jit._script.script
    from eole.bin.main import main

    main()
