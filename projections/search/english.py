"""What is known of English before any skill is seen. The lists are model-written, not drawn from a corpus."""

# Words that hold a sentence together and say nothing of its subject. They are never terms.
FUNCTION_WORDS = """
a about above after again against all almost along already also although always am among an and another any
anybody anyone anything are aren around as at be because been before being below between both but by can
cannot could couldn d did didn do does doesn doing don done during each either else enough etc even ever
every everybody everyone everything few for from further had hadn has hasn have haven having he her here hers
herself hi him himself his how however i if in into is isn it its itself just let ll m many may maybe me
might more most much must my myself neither no nobody nor not nothing now of off often on once only onto or
other others ought our ours ourselves out over own per perhaps please quite rather re really s same shall she
should shouldn since so some somebody someone something sometimes still such t than thank thanks that the
their theirs them themselves then there these they this those though through thus to too toward towards under
unless until up upon us ve very via was wasn we were weren what whatever when whenever where whether which
while who whom whose why will with within without won would wouldn yes yet you your yours yourself
"""

# The commonest words of any request, whatever it is for.
COMMON_WORDS = """
able actually add answer ask back bad based become begin best better big bring call came change come
consider correct create current day describe detail different end example explain fact feel find first five
follow four gave get give given goes gone good got great happen hello help high idea important
include information instead keep kind know known large last later less like likely list little long look lot
made main make mean need never new next number ok okay old one part people person place point possible
problem provide put question quick reason right run said say second see seem set short show simple small
specific start step stop suggest sure take taken task tell text thing think thought three time today told
took try turn two type understand use used user want way well went word work world write written wrong year
"""

# The vocabulary of daily life and general talk. Any of them can be a skill's subject, but proves less alone.
EVERYDAY_WORDS = """
accept across act action activity adult advice affect afraid afternoon age ago agree ahead air allow alone
alternative amount angry animal appear apple apply approach area argue arm arrive art article attention
available avoid away baby bag ball bank basic beach beautiful bed behind believe benefit beyond bike bird
birthday bit black blood blue board boat body book born boss bottom bought box boy bread break breakfast
brief brother brown build building bus business busy buy capital car card care career carry case cat catch
category cause center certain chair chance character cheap check child children choice choose city class
clean clear close clothes coffee cold college color common community company compare complete concern
condition consequence contain content continue control conversation cook cool cost count country couple course
cover creative cross culture cup cut daily dance dark date daughter dead deal dear death decide decision deep
develop die difference difficult dinner direction discuss doctor dog dollar door down draw dream drink drive
drop dry early earth easy eat education effect effective effort egg eight email energy english enjoy enter
entire especially evening event exactly exercise exist expect experience express eye face fail fall family
famous far fast father favorite fear field fight figure fill film final fine finish fire fish fit floor fly
focus food foot force foreign forget form forward found free friend front fruit full fun funny future game
garden general gift girl glass goal government green ground group grow guess guy hair half hand happy hard
hate head health healthy hear heart heavy history hit hold holiday home hope hospital hot hour house huge
human hundred hurt husband ice imagine impact improve increase individual inside interest interesting
involve issue item job join key kid kill kitchen knowledge land language late laugh law lead learn least
leave left leg letter level lie life light line listen live local lose lost love low lunch man manage market
marry material matter meal meet meeting member memory men message middle million mind minute miss modern
moment money month morning mother mountain move movie music name nation natural nature near necessary news
nice night nine normal note notice object offer office open opinion option order organization original
outside page pain paint paper paragraph parent park party pass past pay perfect personal phone pick picture
piece plan plant play poem police political poor popular position positive potential power practice prepare
present pretty prevent price probably process produce product program project public pull purpose push
quality rain raise reach read ready real receive recent recommend record red reduce relationship remain
remember remove reply report response rest restaurant result return rich rise risk road role room round rule
sad safe save school science sea season self sell send sense sentence series serious serve service seven
several share shop side sign similar sing single sister sit situation six size skill sky sleep slow social
society son song soon sorry sort sound source space speak special spend sport stand star state statement stay
store story street stress strong student study style subject success summer sun support system table talk tea
teach teacher team ten term thousand tip together tomorrow top topic total touch town train travel tree trip
trouble true usually value various view visit voice wait walk wall war warm watch water wear weather week
weekend white whole wife win window winter wish woman women wonder worry worth yesterday young
"""
