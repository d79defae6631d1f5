from skilltrail.adapters.cli.main import main

main()
