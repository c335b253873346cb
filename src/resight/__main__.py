from resight.cli.main import main

main()
