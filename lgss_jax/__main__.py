from lgss_jax.cli import main

main()
