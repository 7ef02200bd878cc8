#pragma once

#include <string>
#include <vector>

class Playlist {
public:
    Playlist() = default;
    Playlist(const Playlist&) = delete;
    Playlist& operator=(const Playlist&) = delete;
    ~Playlist();

    void push_front(const std::string& title);
    // Removes every track with this title.
    void remove(const std::string& title);
    std::vector<std::string> titles() const;

private:
    struct Track {
        std::string title;
        Track* next;
    };

    Track* first_ = nullptr;
};
