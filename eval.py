"""python eval.py --workdir=DIR"""

from lgss_jax.cli import main

if __name__ == "__main__":
    main("eval")
