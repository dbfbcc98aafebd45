from bidspan.cli import main

main()
