constexpr int step = 7;
