"""`python -m simplexnet`"""

from simplexnet.cli.main import main

main()
