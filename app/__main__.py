from bidspan.cli.main import main

main()
