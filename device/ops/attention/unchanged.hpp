#include <tilekit/attention.hpp>

template <class T, unsigned Width> struct UnchangedScores : tilekit::ScoreFunctor<Width> {};
