"""python train.py --config=configs/paper.py --workdir=DIR [--config.KEY=VALUE]"""

from lgss_jax.cli import main

if __name__ == "__main__":
    main("train")
